"""From TOML to components: parsing, the schema and the plugin registry."""
