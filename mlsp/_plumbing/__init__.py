"""What any program needs: errors, files, the cache, threads, components and their saved state."""
