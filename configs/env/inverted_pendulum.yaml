# Balance a pole with a continuous force; needs the mujoco extra
id: InvertedPendulum-v5
