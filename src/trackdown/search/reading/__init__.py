"""The one reader for graphs: whatever holds the edges becomes an `EdgeList`. `containers` is the way in."""
