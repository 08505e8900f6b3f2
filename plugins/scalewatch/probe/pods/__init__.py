"""What runs in Kubernetes pods, which have neither MPI nor a file system in common."""
