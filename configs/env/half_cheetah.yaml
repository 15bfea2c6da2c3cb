# Run on two legs in a plane; needs the mujoco extra
id: HalfCheetah-v5
