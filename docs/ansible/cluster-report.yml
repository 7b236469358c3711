# Takes an inventory on every node, brings the files here, and runs `kseg cluster` on them. It changes nothing on the nodes.
# It fails if the report has an error or a warning. A node that cannot be reached counts as unknown.
#
#   ansible-playbook -i inventory.yml --become cluster-report.yml -e kafka_config=/etc/kafka/server.properties
#
# kafka_config        this node's server.properties
# kseg_program        where kseg is on the nodes (default: kseg)
# kseg_local_program  where it is on this machine (default: kseg)
# kseg_inventories    the folder for the files (default: inventories, beside the playbook)
# kseg_deep           whether to read every record (default: false)
- name: Find out which copies to trust
  hosts: kafka_brokers:kafka_controllers
  gather_facts: false
  ignore_unreachable: true
  vars:
    folder: "{{ kseg_inventories | default(playbook_dir + '/inventories') }}"
    files: >-
      {{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('saved.dest', 'defined')
      | map(attribute='saved.dest') | list }}

  tasks:
    - name: Make a folder for the inventories
      ansible.builtin.file:
        path: "{{ folder }}"
        state: directory
      delegate_to: localhost
      become: false
      run_once: true

    # A node that fails here counts as unknown, and the others are still compared.
    - name: Take the inventory
      ansible.builtin.command:
        argv: >-
          {{ [kseg_program | default('kseg'), 'inventory', '--broker-config', kafka_config]
          + (['--deep'] if kseg_deep | default(false) | bool else []) }}
      register: taken
      changed_when: false
      ignore_errors: true

    - name: Save it here
      ansible.builtin.copy:
        content: "{{ taken.stdout }}"
        dest: "{{ folder }}/{{ inventory_hostname }}.json"
        mode: "0644"
      when: taken.rc | default(1) == 0
      register: saved
      delegate_to: localhost
      become: false

    # Only this run's files are named, so an old inventory of a node that cannot be reached is not believed.
    - name: Compare the nodes
      ansible.builtin.command:
        argv: "{{ [kseg_local_program | default('kseg'), 'cluster'] + files }}"
      register: report
      changed_when: false
      failed_when: report.stdout == ''
      delegate_to: localhost
      become: false
      run_once: true

    - name: Show the report
      ansible.builtin.debug:
        var: report.stdout_lines
      run_once: true

    - name: Fail if anything is wrong
      ansible.builtin.fail:
        msg: "{{ report.stdout_lines | last }}"
      when: report.rc != 0
      run_once: true
