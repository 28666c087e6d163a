"""What people read: a run's HTML report, and a version's model card."""
