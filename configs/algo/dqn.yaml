# @package _global_
# Deep Q-learning, with replay and a target network.
defaults: [_off_policy, _epsilon_greedy, _self_]

default_hidden: [[48, 48], [128, 128]]
total_steps: 150_000
algo:
  name: dqn
  lr: 1.5e-3
  lr_schedule: linear
  buffer_size: 150_000
  batch_size: 128
  epsilon_end: 0.02
  epsilon_fraction: 0.1
  stickiness: 0.9  # the chance that a step's random action is the same as the previous step's
  max_grad_norm: 10.0
  train_every: 4
  loss: squared  # of Q's errors; huber is linear beyond 1, which tames outliers but biases Q when targets vary more
  replay: true  # false keeps only the steps since the last round of updates
  target_network: true  # false bootstraps from the network that is being trained
  target_every: 256  # env steps between updates of the target network
  tau: 1.0
  double: true  # the online network picks the next action, and the target network values it
  dueling: true  # Q is a state's value plus each action's advantage, from two heads
  n_step: 3  # rewards summed in a target before it bootstraps
  prioritized: false  # replay transitions more often the larger their last error
  priority_exponent: 0.6  # α: a transition is drawn in proportion to |error|^α
  priority_correction: 0.4  # β at first: how much of the priorities' bias the importance weights undo; it rises to 1
env:
  num_envs: 8
network:
  rms_norm: true
