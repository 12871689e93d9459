"""The experiments of Yamazaki, Chen and Xu (2006), and ours on polarizer captures."""
