"""What `scalewatch init` finds in a repository, and the study that it makes of that."""
