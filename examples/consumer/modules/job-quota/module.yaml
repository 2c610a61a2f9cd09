description: A limit on the pods that jobs may have at once
requires: [arc]
before: [arc-runners]
