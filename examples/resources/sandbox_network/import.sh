terraform import sandbox_network.lab net-7f3a9c21d04e58b6
