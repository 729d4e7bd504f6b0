"""The two halves of `scale`: memory that stays flat, and costs that grow linearly."""
