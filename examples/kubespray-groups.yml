# Kubespray adds hosts to these groups only when it runs, so `ansible-inventory` alone leaves their group_vars out.
# Give this file as the last inventory:
#
#   ansible-inventory -i inventory/prod -i examples/kubespray-groups.yml --list | weft import -
plugin: ansible.builtin.constructed
groups:
  kube_control_plane: "'kube-master' in group_names"
  kube_node: "'kube-node' in group_names"
  calico_rr: "'calico-rr' in group_names"
  k8s_cluster: >-
    group_names | select('in', ['kube_control_plane', 'kube-master', 'kube_node', 'kube-node', 'calico_rr', 'calico-rr'])
    | list | length > 0
compose:
  # A listing leaves out inventory_dir, which the path of an SSH key often refers to.
  weft_inventory_dir: inventory_dir
