"""What a pack may use besides `paraph`. The public names are those in each module's `__all__`."""
