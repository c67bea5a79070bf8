# Copy to .github/workflows/. Set the repository variable SANDBOX_PROVIDER_GIT to a clone URL of the provider.
name: Tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    env:
      TF_IN_AUTOMATION: "1"
      SANDBOX_OWNER: ${{ github.repository }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - name: Install the provider
        env:
          PROVIDER_GIT: ${{ vars.SANDBOX_PROVIDER_GIT }}
        run: |
          git clone --depth 1 "$PROVIDER_GIT" "$RUNNER_TEMP/provider"
          make -C "$RUNNER_TEMP/provider" install
      - run: terraform init
      - name: Run the tests
        run: terraform apply -auto-approve
      - name: Export the reports and remove the sandbox
        if: always()
        run: terraform destroy -auto-approve
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports
          path: out/
