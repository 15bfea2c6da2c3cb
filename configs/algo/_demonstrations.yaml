# @package _global_
algo:
  dataset: null  # a .npz file, a Minari dataset's folder, or minari:ID
  expert: auto  # a run's folder or a registered function; auto is the function that is named like the env, or else the best policy of its transition table
  expert_episodes: 10  # episodes that the expert demonstrates when there is no dataset
