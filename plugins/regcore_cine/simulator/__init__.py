"""Known motion of real end-diastolic stacks, to learn from and to score methods on."""
