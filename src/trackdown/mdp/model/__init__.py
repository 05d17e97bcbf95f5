"""What an MDP is: its public face, the layout that solvers work on, and how tables and policies are read."""
