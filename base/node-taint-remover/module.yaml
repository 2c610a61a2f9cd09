description: The program with which gate DaemonSets lift their startup taints
requires: [eks]
