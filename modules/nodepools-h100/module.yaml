description: Reserved H100 nodes
extends: nodepools
