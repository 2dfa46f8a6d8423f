"""The static half: source -> facts -> project -> rules -> findings."""
