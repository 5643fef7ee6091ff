"""What the learner and the designer share."""
