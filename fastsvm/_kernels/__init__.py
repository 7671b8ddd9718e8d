"""What a kernel is, and how to lay out data so that the compiled code computes it fast."""
