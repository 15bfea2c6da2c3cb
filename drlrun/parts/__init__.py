"""Objects that an algorithm owns: an optimiser, a target network, exploration, a planner and the like."""
