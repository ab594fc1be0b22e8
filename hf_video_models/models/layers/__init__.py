"""The parts from which the architectures are built: attention, linear layers, MLPs, embeddings, token merging."""
