"""What every controller needs: caches, a queue, status, finalizers, Events and health."""
