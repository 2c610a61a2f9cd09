# GitHub has both of these, and actionlint 1.7.12 neither. The tests also lint a copy that is written without them.
paths:
  .github/workflows/*.yml:
    ignore:
      - 'specifying action "\$/\.github/actions/osdc-setup" in invalid format because ref is missing'
      - 'unexpected key "queue" for "concurrency" section'
