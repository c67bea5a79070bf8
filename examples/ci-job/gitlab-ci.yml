# Copy to .gitlab-ci.yml. Set the CI variable SANDBOX_PROVIDER_GIT to a clone URL of the provider.
# The runner must allow Docker-in-Docker with TLS, which shares /certs/client with the job.
tests:
  image: golang:1.26
  services:
    - docker:28-dind
  variables:
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_CERTDIR: /certs
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: /certs/client
    SANDBOX_OWNER: $CI_PROJECT_PATH
    TERRAFORM_VERSION: 1.15.5
    TF_IN_AUTOMATION: "1"
  before_script:
    - apt-get update && apt-get install --yes unzip
    - curl --fail --location --output /tmp/terraform.zip "https://releases.hashicorp.com/terraform/${TERRAFORM_VERSION}/terraform_${TERRAFORM_VERSION}_linux_amd64.zip"
    - unzip /tmp/terraform.zip terraform -d /usr/local/bin
    - git clone --depth 1 "$SANDBOX_PROVIDER_GIT" /tmp/provider
    - make -C /tmp/provider install
  script:
    - terraform init
    # Not in after_script, whose failure would not fail the job.
    - terraform apply -auto-approve || status=$?
    - terraform destroy -auto-approve
    - exit "${status:-0}"
  artifacts:
    when: always
    paths: [out/]
    reports:
      junit: out/reports/junit.xml
