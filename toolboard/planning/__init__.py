"""From options to a checked plan. Whatever can be refused without loading a model is refused here."""
