log_level = "INFO"

consul {
  address = "consul.example.com:8500"
  token   = "made-up-token"
}

driver "terraform" {
  log = true
}

terraform_provider "aws" {
  region     = "us-west-2"
  secret_key = "{{ env \"AWS_SECRET_ACCESS_KEY\" }}"
}

task {
  name           = "web"
  module         = "./modules/listener-rule"
  providers      = ["aws"]
  variable_files = ["web.tfvars"]

  condition "services" {
    names      = ["web"]
    datacenter = "dc1"
    cts_user_defined_meta = {
      host = "web.example.com"
    }
  }
}
