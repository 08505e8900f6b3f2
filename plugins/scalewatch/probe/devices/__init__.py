"""One interface over the GPUs of every vendor. The CPU is the case of having none."""
