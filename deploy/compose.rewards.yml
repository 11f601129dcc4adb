# Gives every verifier a folder of Python reward functions. See docs/deployment.md.
services:
  reward-verifier:
    working_dir: /rewards
    volumes: ["${REWARDS_FOLDER:?set it to the absolute path of a folder}:/rewards:ro"]
