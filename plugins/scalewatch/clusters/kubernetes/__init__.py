"""Jobs as Kubernetes Jobs, with no file system in common."""
