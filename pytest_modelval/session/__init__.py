"""One run: the workers, the queue and the cache that its gate files share."""
