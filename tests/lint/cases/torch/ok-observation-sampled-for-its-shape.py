# rules: unseeded-generator
import gymnasium as gym

env = gym.make("CartPole-v1")
env.reset(seed=0)
print(env.observation_space.sample().shape)
