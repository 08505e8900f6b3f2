"""What stored rows mean. Every layer above reads the store through it."""
