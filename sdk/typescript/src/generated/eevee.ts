// Made by generate.py from Kubewright's Python types. Do not edit.
export * as BotModule from './BotModule.js';
export * as IpcConfig from './IpcConfig.js';
export * as S3Store from './S3Store.js';
export * as BackupSchedule from './BackupSchedule.js';
export * as BackupRestore from './BackupRestore.js';
export * as Enums from '../enums.js';
