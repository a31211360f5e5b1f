# Copy this file to .github/workflows/ to verify the reference stores every night.
name: Verify reference stores
on:
  schedule:
    - cron: "30 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -c constraints.txt .
      - run: python workflows/verify_references.py --full
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: verification
          path: results/verification.json
