"""The files of the course: its lessons, the learner's copies of them, and the answers that have passed."""
