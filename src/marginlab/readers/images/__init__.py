"""Image files, folders of them, and arrays of pixels."""
