"""The published methods: LW, GMM-F and GMM-C."""
