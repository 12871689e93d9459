"""Training of the photo model and its full-resolution refiner."""
