"""Jobs inside an allocation that something else made: they take turns on its nodes."""
