# @package _global_
# Deep Q-learning, with replay and a target network.
defaults: [_off_policy, _epsilon_greedy, _self_]

algo:
  name: dqn
  max_grad_norm: 10.0
  train_every: 4
  loss: squared  # of Q's errors; huber is linear beyond 1, which tames outliers but biases Q when targets vary more
  replay: true  # false keeps only the steps since the last round of updates
  target_network: true  # false bootstraps from the network that is being trained
  target_every: 500  # env steps between updates of the target network
  tau: 1.0
  double: true  # the online network picks the next action, and the target network values it
  dueling: false  # Q is a state's value plus each action's advantage, from two heads
  n_step: 1  # rewards summed in a target before it bootstraps
  prioritized: false  # replay transitions more often the larger their last error
  priority_exponent: 0.6  # α: a transition is drawn in proportion to |error|^α
  priority_correction: 0.4  # β at first: how much of the priorities' bias the importance weights undo; it rises to 1
