# rules: unseeded-generator
import gymnasium as gym
from agents import create_agent

env = gym.make("Hopper-v4")
env.reset(seed=0)
agent = create_agent(env.observation_space.sample(), env.action_space.sample())
