# For docker-compose.yml. The rules expect the job to be called keyheat.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: keyheat
    static_configs:
      - targets: ["keyheat-1:9477", "keyheat-2:9477"]
