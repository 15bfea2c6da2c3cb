# How much of DQN is replay, and how much the target network?
algo: dqn
env: cartpole
preset: none
total_steps: 20_000
algo.warmup_steps: 200
# The textbook's DQN, without the defaults' later improvements.
algo.batch_size: 64
algo.epsilon_end: 0.05
algo.epsilon_fraction: 0.2
algo.stickiness: 0.0
algo.dueling: false
algo.n_step: 1
env.num_envs: 1
env.normalize_observations: false
env.normalize_rewards: false
network.hidden: [64, 64]
network.rms_norm: false
eval:
  episodes: 10
compare:
  stat: auc
arms:
  both: {algo.double: false, algo.target_every: 100, algo.lr: 0.01}
  replay_only: {algo.target_network: false, algo.lr: 0.001}
  target_only: {algo.replay: false, algo.double: false, algo.target_every: 100, algo.lr: 0.01}
  neither: {algo.replay: false, algo.target_network: false, algo.lr: 0.001}
hydra:
  sweeper:
    params:
      seed: range(8)
