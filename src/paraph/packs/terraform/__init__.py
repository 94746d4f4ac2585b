"""Plans of OpenTofu and Terraform: Paraph makes one, people sign it, and that saved plan is applied once."""
