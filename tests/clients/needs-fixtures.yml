# Checks that call a fixture, and so cannot pass against the product. They pass against the fixtures.
server: []
