"""`scalewatch ci`: the services, their events, and the files that set them up."""
