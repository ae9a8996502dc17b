apiVersion: 1
providers:
  - name: keyheat
    folder: keyheat
    type: file
    options:
      path: /etc/keyheat/dashboards
