description: One ENIConfig for each availability zone
requires: [eks]
