description: A DNS cache on every node
requires: [eks]
