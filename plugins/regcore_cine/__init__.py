"""Heart motion and strain from cine MRI."""
