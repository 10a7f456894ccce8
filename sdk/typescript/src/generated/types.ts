// Made by generate.py from Kubewright's Python types. Do not edit.
import { toJson, type ToJson } from '../base.js';

export interface BackupRestoreSpec {
  /** The module whose volume is restored. It is stopped meanwhile. */
  botModule: BotModuleReference;
  s3Store: S3StoreReference;
  /** An image with /usr/local/bin/restore.sh, such as the operator's own. */
  image: string;
  /** The backup's UUID. The latest backup if left out. */
  backupId?: string;
  /** Whether to remove the files that the backup does not have. @default false */
  cleanRestore?: boolean;
  /** @default "IfNotPresent" */
  imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
}
export const toJson_BackupRestoreSpec: ToJson<BackupRestoreSpec> = toJson;

export interface BackupRestoreStatus {
  /** The generation of the spec that this status describes; -1 until there is one. @default -1 */
  observedGeneration?: number;
  conditions?: Array<Condition>;
  phase?: 'Pending' | 'Running' | 'Succeeded' | 'Failed';
  /** Its Job, once there is one. */
  jobName?: string;
  /** The backup that was chosen. */
  restoredBackupId?: string;
}
export const toJson_BackupRestoreStatus: ToJson<BackupRestoreStatus> = toJson;

/** A backupschedule in the same namespace. */
export interface BackupScheduleReference {
  name: string;
}
export const toJson_BackupScheduleReference: ToJson<BackupScheduleReference> = toJson;

export interface BackupScheduleSpec {
  /** When to back up, in cron format. */
  schedule: string;
  s3Store: S3StoreReference;
  /** An image with /usr/local/bin/backup.sh, such as the operator's own. */
  image: string;
  /** @default "IfNotPresent" */
  imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
}
export const toJson_BackupScheduleSpec: ToJson<BackupScheduleSpec> = toJson;

export interface BackupScheduleStatus {
  /** The generation of the spec that this status describes; -1 until there is one. @default -1 */
  observedGeneration?: number;
  conditions?: Array<Condition>;
  /** When a backup last succeeded. */
  lastBackup?: string;
  /** Its CronJob; the first by name if there are several. */
  cronJobName?: string;
}
export const toJson_BackupScheduleStatus: ToJson<BackupScheduleStatus> = toJson;

/** Fills a new volume from the latest backup before the module first starts. */
export interface BootstrapFromBackup {
  s3Store: S3StoreReference;
  /** The image that restores it. The operator's own if left out. */
  image?: string;
  /** @default "IfNotPresent" */
  imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
}
export const toJson_BootstrapFromBackup: ToJson<BootstrapFromBackup> = toJson;

/** A botmodule in the same namespace. */
export interface BotModuleReference {
  name: string;
}
export const toJson_BotModuleReference: ToJson<BotModuleReference> = toJson;

export interface BotModuleSpec {
  /** How many pods to run. @default 1 */
  size?: number;
  /** @default "ghcr.io/eeveebot/echo:latest" */
  image?: string;
  /** @default "Always" */
  pullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
  /** Overrides pullPolicy. */
  imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
  /** Whether the module serves metrics. @default false */
  metrics?: boolean;
  /** The port of the module's metrics and health check. @default 9000 */
  metricsPort?: number;
  /** The ipcconfig that gives the module its NATS host and token. */
  ipcConfig?: string;
  /** The name that its backups are stored under. The resource's name if left out. */
  moduleName?: string;
  /** Asks for a volume. The claim is made once; its spec is never changed, nor is it deleted. */
  persistentVolumeClaim?: PersistentVolumeClaimSpec;
  /** Where the volume is mounted. @default "/data" */
  volumeMountPath?: string;
  /** YAML, given to the module unchanged as the file at MODULE_CONFIG_PATH. */
  moduleConfig?: string;
  /** Whether the module gets the URL and token of the operator's HTTP API. @default false */
  mountOperatorApiToken?: boolean;
  /** A disabled module has no Deployment, and keeps its volume. @default true */
  enabled?: boolean;
  /** A Secret whose keys become environment variables. */
  envSecret?: SecretReference;
  /** Replaces the default, a GET of /health on metricsPort. */
  livenessProbe?: Probe;
  /** Replaces the default, a GET of /health on metricsPort. */
  readinessProbe?: Probe;
  startupProbe?: Probe;
  resources?: ResourceRequirements;
  /** The schedule on which the volume is backed up. */
  backupSchedule?: BackupScheduleReference;
  bootstrapFromBackup?: BootstrapFromBackup;
}
export const toJson_BotModuleSpec: ToJson<BotModuleSpec> = toJson;

/** The conditions Ready and, with bootstrapFromBackup, Bootstrapped. */
export interface BotModuleStatus {
  /** The generation of the spec that this status describes; -1 until there is one. @default -1 */
  observedGeneration?: number;
  conditions?: Array<Condition>;
}
export const toJson_BotModuleStatus: ToJson<BotModuleStatus> = toJson;

/** One aspect of the resource's state. */
export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}
export const toJson_Condition: ToJson<Condition> = toJson;

/** What a new volume is filled from. */
export interface DataSource {
  apiGroup?: string;
  kind: string;
  name: string;
  namespace?: string;
}
export const toJson_DataSource: ToJson<DataSource> = toJson;

export interface ExecAction {
  command?: Array<string>;
}
export const toJson_ExecAction: ToJson<ExecAction> = toJson;

export interface GrpcAction {
  port: number;
  service?: string;
}
export const toJson_GrpcAction: ToJson<GrpcAction> = toJson;

export interface HttpGetAction {
  port: number | string;
  path?: string;
  host?: string;
  scheme?: string;
  httpHeaders?: Array<HttpHeader>;
}
export const toJson_HttpGetAction: ToJson<HttpGetAction> = toJson;

export interface HttpHeader {
  name: string;
  value: string;
}
export const toJson_HttpHeader: ToJson<HttpHeader> = toJson;

export interface IpcConfigSpec {
  nats?: NatsConfig;
}
export const toJson_IpcConfigSpec: ToJson<IpcConfigSpec> = toJson;

/** The condition Ready. */
export interface IpcConfigStatus {
  /** The generation of the spec that this status describes; -1 until there is one. @default -1 */
  observedGeneration?: number;
  conditions?: Array<Condition>;
}
export const toJson_IpcConfigStatus: ToJson<IpcConfigStatus> = toJson;

export interface LabelRequirement {
  key: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  values?: Array<string>;
}
export const toJson_LabelRequirement: ToJson<LabelRequirement> = toJson;

/** Labels that must all match. An empty selector matches everything. */
export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: Array<LabelRequirement>;
}
export const toJson_LabelSelector: ToJson<LabelSelector> = toJson;

/** A NATS server that the operator runs. */
export interface ManagedNatsConfig {
  enabled: boolean;
  /** @default "docker.io/nats:latest" */
  image?: string;
  /** @default "IfNotPresent" */
  imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
  resources?: ResourceRequirements;
}
export const toJson_ManagedNatsConfig: ToJson<ManagedNatsConfig> = toJson;

export interface NatsConfig {
  /** Unless this is enabled, the token's Secret must name a server in its key `host`. */
  managed?: ManagedNatsConfig;
  token?: NatsTokenConfig;
}
export const toJson_NatsConfig: ToJson<NatsConfig> = toJson;

/** The token that modules give to NATS. */
export interface NatsTokenConfig {
  /** Whether to make the Secret if there is none. An existing one is never changed. */
  generate: boolean;
  /** The key `token` of the Secret `nats-token` if left out. */
  secretKeyRef?: SecretKeyRef;
}
export const toJson_NatsTokenConfig: ToJson<NatsTokenConfig> = toJson;

/** The spec of a PersistentVolumeClaim, as in Kubernetes. */
export interface PersistentVolumeClaimSpec {
  /** ReadWriteOnce if left out. */
  accessModes?: Array<string>;
  /** Requests 1Gi of storage if left out. */
  resources?: ResourceRequirements;
  storageClassName?: string;
  selector?: LabelSelector;
  volumeName?: string;
  volumeMode?: string;
  volumeAttributesClassName?: string;
  dataSource?: DataSource;
  dataSourceRef?: DataSource;
}
export const toJson_PersistentVolumeClaimSpec: ToJson<PersistentVolumeClaimSpec> = toJson;

/** A container's probe, as in Kubernetes. */
export interface Probe {
  exec?: ExecAction;
  httpGet?: HttpGetAction;
  tcpSocket?: TcpSocketAction;
  grpc?: GrpcAction;
  initialDelaySeconds?: number;
  periodSeconds?: number;
  timeoutSeconds?: number;
  successThreshold?: number;
  failureThreshold?: number;
  terminationGracePeriodSeconds?: number;
}
export const toJson_Probe: ToJson<Probe> = toJson;

/** Requests and limits, as in Kubernetes. */
export interface ResourceRequirements {
  requests?: Record<string, number | string>;
  limits?: Record<string, number | string>;
}
export const toJson_ResourceRequirements: ToJson<ResourceRequirements> = toJson;

/** A credential that is kept in a Secret. */
export interface S3SecretKeyRef {
  secretKeyRef: SecretKeyRef;
}
export const toJson_S3SecretKeyRef: ToJson<S3SecretKeyRef> = toJson;

/** An s3store in the same namespace. */
export interface S3StoreReference {
  name: string;
}
export const toJson_S3StoreReference: ToJson<S3StoreReference> = toJson;

export interface S3StoreSpec {
  /** The server's URL, such as https://s3.example.com. */
  endpoint: string;
  /** The access key ID. */
  accessId: S3SecretKeyRef;
  /** The secret access key. */
  accessKey: S3SecretKeyRef;
  bucket: string;
  /** The folder of the bucket that holds the backups. */
  prefix?: string;
  /** Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name. @default false */
  pathStyle?: boolean;
  /** @default "us-east-1" */
  region?: string;
  /** Whether to sign requests in the old way, for a server that knows no other. @default false */
  signatureV2?: boolean;
  /** Certificates in PEM, to trust in place of the usual ones. */
  caBundle?: string;
}
export const toJson_S3StoreSpec: ToJson<S3StoreSpec> = toJson;

export interface S3StoreStatus {
  /** The generation of the spec that this status describes; -1 until there is one. @default -1 */
  observedGeneration?: number;
  conditions?: Array<Condition>;
  /** When the bucket last answered a test. */
  lastConnectionTest?: string;
}
export const toJson_S3StoreStatus: ToJson<S3StoreStatus> = toJson;

/** One value of a Secret. */
export interface SecretKeyRef {
  secret: SecretReference;
  key: string;
}
export const toJson_SecretKeyRef: ToJson<SecretKeyRef> = toJson;

/** A Secret in this resource's own namespace. */
export interface SecretReference {
  name?: string;
  /** If given, it must be this resource's own. */
  namespace?: string;
}
export const toJson_SecretReference: ToJson<SecretReference> = toJson;

export interface TcpSocketAction {
  port: number | string;
  host?: string;
}
export const toJson_TcpSocketAction: ToJson<TcpSocketAction> = toJson;
