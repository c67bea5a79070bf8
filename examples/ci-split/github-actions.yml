# Copy to .github/workflows/. The runners need Terraform, the provider, and access to the engine at the variable DOCKER_HOST.
name: Tests

on:
  push:
  schedule:
    - cron: "17 * * * *"

permissions:
  contents: read

env:
  DOCKER_HOST: ${{ vars.DOCKER_HOST }}
  SANDBOX_OWNER: ${{ github.repository }}
  AWS_REGION: ${{ vars.AWS_REGION }}
  AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
  TF_IN_AUTOMATION: "1"
  TF_VAR_results: s3://my-bucket/ci/${{ github.run_id }}

jobs:
  apply:
    if: github.event_name == 'push'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: terraform init && terraform apply -auto-approve
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: state
          path: terraform.tfstate
          overwrite: true

  destroy:
    needs: apply
    if: always() && github.event_name == 'push'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: state
      - run: terraform init && terraform destroy -auto-approve

  gc:
    if: github.event_name == 'schedule'
    runs-on: self-hosted
    steps:
      - run: terraform-provider-sandbox gc
