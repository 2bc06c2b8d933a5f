"""`regcore review`: a local server that shows reports with editing switched on, and a cohort as a queue."""
