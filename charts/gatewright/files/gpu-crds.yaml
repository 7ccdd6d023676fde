# Written by scripts/generate from `gatewright crds gpu`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpudevices.gpu.gatewright.dev
spec:
  group: gpu.gatewright.dev
  names:
    categories:
    - gpu
    kind: GPUDevice
    listKind: GPUDeviceList
    plural: gpudevices
    shortNames:
    - gpudev
    singular: gpudevice
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.index
      name: Index
      type: integer
    - jsonPath: .status.hardware.pci.device
      name: Device
      type: string
    - jsonPath: .status.hardware.product
      name: Product
      type: string
    - jsonPath: .status.hardware.memoryMiB
      name: MiB
      type: integer
    - jsonPath: .status.managed
      name: Managed
      type: boolean
    - jsonPath: .status.approved
      name: Approved
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One NVIDIA GPU of a node.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              approved:
                description: Approves this GPU when inventory.deviceApproval.mode is Manual. Reset when the node's GPUs change.
                type: boolean
            type: object
          status:
            properties:
              approved:
                description: Whether the node is managed and the approval mode accepts this GPU.
                type: boolean
              hardware:
                description: Product, memory and MIG support are known only where all of a node's GPUs are of one model.
                properties:
                  memoryMiB:
                    description: The memory of the whole GPU, never that of a MIG slice.
                    minimum: 0
                    type: integer
                  migCapable:
                    description: Whether the GPU supports Multi-Instance GPU (MIG).
                    type: boolean
                  pci:
                    description: The PCI ids of a GPU, each as four hexadecimal digits.
                    properties:
                      class:
                        description: 0300 for a VGA controller, or 0302 for a 3D controller.
                        type: string
                      device:
                        description: Identifies the model, such as 2330 for an H100.
                        type: string
                      vendor:
                        description: Always 10de, which is NVIDIA.
                        type: string
                    type: object
                  product:
                    description: The model, as in the node label nvidia.com/gpu.product without a MIG or SHARED suffix.
                    type: string
                type: object
              index:
                description: The position among the node's GPUs in PCI address order, from 0. It is not tied to one physical board.
                minimum: 0
                type: integer
              managed:
                description: Whether inventory.managedNodes includes the node. If not, its GPUs are never approved.
                type: boolean
              nodeName:
                description: The node that has this GPU.
                type: string
            type: object
        type: object
    selectableFields:
    - jsonPath: .status.nodeName
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpunodestates.gpu.gatewright.dev
spec:
  group: gpu.gatewright.dev
  names:
    categories:
    - gpu
    kind: GPUNodeState
    listKind: GPUNodeStateList
    plural: gpunodestates
    singular: gpunodestate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.gpuCount
      name: GPUs
      type: integer
    - jsonPath: .status.product
      name: Product
      type: string
    - jsonPath: .status.driverVersion
      name: Driver
      type: string
    - jsonPath: .status.conditions[?(@.type=="InventoryComplete")].status
      name: Complete
      type: string
    - jsonPath: .status.conditions[?(@.type=="Approved")].status
      name: Approved
      type: string
    - jsonPath: .status.clique
      name: Clique
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The GPUs of the node of the same name.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Set by Gatewright. There is nothing to configure.
            properties:
              nodeName:
                description: The node that this object describes.
                type: string
            type: object
          status:
            description: What Node Feature Discovery and GPU Feature Discovery last reported about the node.
            properties:
              clique:
                description: The NVLink clique, as the cluster UUID, a dot and the clique id.
                type: string
              conditions:
                description: Whether the node's GPUs are known (type `InventoryComplete`) and all approved (type `Approved`).
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the object that this describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this is.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              driverVersion:
                description: The last known version of the NVIDIA driver.
                type: string
              gpuCount:
                description: The number of entries in gpus. Absent means unknown, not zero.
                minimum: 0
                type: integer
              gpus:
                description: The GPUs of the last PCI list that was seen, in order. Absent until there has been one.
                items:
                  description: The PCI ids of a GPU, each as four hexadecimal digits.
                  properties:
                    class:
                      description: 0300 for a VGA controller, or 0302 for a 3D controller.
                      type: string
                    device:
                      description: Identifies the model, such as 2330 for an H100.
                      type: string
                    vendor:
                      description: Always 10de, which is NVIDIA.
                      type: string
                  type: object
                type: array
              mig:
                description: Multi-Instance GPU (MIG) support and slices, for the whole node.
                properties:
                  capable:
                    description: Whether the node's GPUs support MIG.
                    type: boolean
                  strategy:
                    description: How the device plugin offers slices, as in the node label nvidia.com/mig.strategy.
                    enum:
                    - None
                    - Single
                    - Mixed
                    type: string
                  types:
                    description: The slices that exist, by profile.
                    items:
                      properties:
                        count:
                          description: How many slices of this profile the node has.
                          minimum: 0
                          type: integer
                        name:
                          description: The profile, such as 1g.10gb.
                          type: string
                      required:
                      - name
                      - count
                      type: object
                    type: array
                type: object
              product:
                description: The model, if all of the node's GPUs are the same one.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
